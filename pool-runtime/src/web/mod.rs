//! What a web service needs around its pools.
