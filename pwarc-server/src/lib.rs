//! The HTTP API and viewer page of a pwarc session store.
