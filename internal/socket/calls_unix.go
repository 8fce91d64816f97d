//go:build unix && !linux

package socket

import "syscall"

// Only Linux has a stable system call ABI, so these use ordinary calls through the C library. They
// still enable TryWrite.
const supported = true

func read(fd uintptr, p []byte) (int, error)  { return syscall.Read(int(fd), p) }
func write(fd uintptr, p []byte) (int, error) { return syscall.Write(int(fd), p) }
