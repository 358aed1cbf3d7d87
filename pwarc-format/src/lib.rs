//! Read and write .pwarc packages of AI agent sessions.
