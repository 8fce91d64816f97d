package socket

import (
	"syscall"
	"unsafe"
)

const supported = true

func read(fd uintptr, p []byte) (int, error)  { return rawSyscall(syscall.SYS_READ, fd, p) }
func write(fd uintptr, p []byte) (int, error) { return rawSyscall(syscall.SYS_WRITE, fd, p) }

func rawSyscall(trap, fd uintptr, p []byte) (int, error) {
	n, _, errno := syscall.RawSyscall(trap, fd, uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)))
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}
