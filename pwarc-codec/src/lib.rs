//! A streaming codec trait and registry, with brotli, zstd, deflate and stored.
