//! Values of which each worker has its own.
