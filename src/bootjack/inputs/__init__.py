"""From what users have (sequences, arrays, frames, files) to checked samples."""
