//! What a body tells its attempt, and what nested calls tell each other.

mod nested;
mod writes;
