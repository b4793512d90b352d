// Goes from Go to C and back, twice, and spins in C at the end of each leg.
package main

/*
extern void back(int);
static __attribute__((noinline)) void spin(void) { for (volatile int i = 0; i < 1000000; i++); }
static __attribute__((noinline)) void across(int legs) { spin(); if (legs) back(legs - 1); __asm__ volatile(""); }
*/
import "C"

//go:noinline
//export back
func back(legs C.int) { C.across(legs) }

func main() {
	for i := 0; i < 200; i++ {
		C.across(2)
	}
}
