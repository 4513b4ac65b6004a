"""What the tests and the benchmark of the llama.cpp plug-in share."""
