//! Cut, verify and restore GUNNARAF archives of git stores.
