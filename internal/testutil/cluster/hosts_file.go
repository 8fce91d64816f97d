//go:build unix

package cluster

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

// hostsFile replaces /etc/hosts in the mount namespace of this process and its children.
var hostsFile struct {
	sync.Mutex
	file  *os.File
	table map[string][]netip.Addr
}

// SetHostName makes a host name resolve to addresses, or fail to resolve if there are
// none. A Go program that is already running may cache the old result for five seconds.
func SetHostName(name string, addresses ...netip.Addr) error {
	if err := CheckNetworkSupport(); err != nil {
		return err
	}
	hostsFile.Lock()
	defer hostsFile.Unlock()
	if hostsFile.file == nil {
		if err := mountResolverFiles(); err != nil {
			return err
		}
	}
	hostsFile.table[name] = addresses
	var text []byte
	for _, name := range slices.Sorted(maps.Keys(hostsFile.table)) {
		for _, address := range hostsFile.table[name] {
			text = fmt.Appendf(text, "%v %s\n", address, name)
		}
	}
	// A bind mount rules out an atomic rename. Truncate last, so that the peers of
	// parallel tests never read an empty file.
	if _, err := hostsFile.file.WriteAt(text, 0); err != nil {
		return err
	}
	return hostsFile.file.Truncate(int64(len(text)))
}

// mountResolverFiles also points DNS at loopback, where a query for an unknown name
// fails at once.
func mountResolverFiles() error {
	resolverPath := filepath.Join(os.TempDir(), "resolv.conf")
	if err := os.WriteFile(resolverPath, []byte("nameserver 127.0.0.1\n"), 0o644); err != nil {
		return err
	}
	// Without that file, resolvers default to loopback anyway.
	if err := mountOver("/etc/resolv.conf", resolverPath); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	file, err := os.Create(filepath.Join(os.TempDir(), "hosts"))
	if err != nil {
		return err
	}
	if err := mountOver("/etc/hosts", file.Name()); err != nil {
		return errors.Join(err, file.Close())
	}
	hostsFile.file, hostsFile.table = file, map[string][]netip.Addr{"localhost": {netip.MustParseAddr("127.0.0.1")}}
	return nil
}
