"""From decoded records to rows on disk."""
