package httpapi

import (
	"net"
	"net/http"
	"sync"
)

// unusedConns tracks the connections that have sent no request yet. Browsers preconnect, and net/http's
// Shutdown would wait five seconds for those connections.
type unusedConns struct{ conns sync.Map }

func (u *unusedConns) track(conn net.Conn, state http.ConnState) {
	if state == http.StateNew {
		u.conns.Store(conn, nil)
	} else {
		u.conns.Delete(conn)
	}
}

func (u *unusedConns) closeAll() {
	for conn := range u.conns.Range {
		_ = conn.(net.Conn).Close() // no request is in flight
	}
}
