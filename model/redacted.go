package model

// Redacted stands for a credential in what the API shows. Nothing that holds it in place of one is stored.
const Redacted = "[REDACTED]"
