//! Read, write, import, convert and merge Chatbox backups.
