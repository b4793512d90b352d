// Spins for a second of CPU time in mix, inlined in checksum, on the main goroutine and another.
package main

import "syscall"

var sink uint64

func mix(sum, word uint64) uint64 {
	return (sum ^ word) * 0x100000001b3 % 1000003
}

//go:noinline
func checksum(count uint64) (sum uint64) {
	for i := uint64(0); i < count; i++ {
		sum = mix(sum, i)
	}
	return sum
}

//go:noinline
func work(done chan<- bool) {
	var usage syscall.Rusage
	for syscall.Getrusage(syscall.RUSAGE_SELF, &usage) == nil && usage.Utime.Sec < 1 {
		sink += checksum(200000)
	}
	done <- true
}

func main() {
	done := make(chan bool, 2)
	go work(done)
	work(done)
	<-done
	<-done
}
