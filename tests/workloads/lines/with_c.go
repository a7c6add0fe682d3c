package main

// int from_c(int value) { return value * 3; }
import "C"

func init() { sink = int(C.from_c(1)) }
