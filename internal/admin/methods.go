package admin

import (
	"github.com/rondo/rondo/internal/rpc"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/report"
	"github.com/rondo/rondo/store"
)

// The names of the methods, and the JSON of their types, are the wire format.
var (
	readyMethod    = rpc.Method[rpc.None, rpc.None]{Name: "ready"}
	statusMethod   = relayableMethod[rpc.None, report.Status]{Name: "status"}
	statusOfMethod = rpc.Method[keyspace.PeerID, report.Status]{Name: "status of"}
	lookupMethod   = rpc.Method[keyspace.Point, report.Lookup]{Name: "lookup"}
	holdersMethod  = rpc.Method[keyspace.Point, []keyspace.PeerID]{Name: "holders"}
	// The argument asks for key counts.
	reportMethod = relayableMethod[bool, reportResponse]{Name: "report"}
	countMethod  = relayableMethod[[]keyspace.Arc, []keyCount]{Name: "count"}
	ringMethod   = rpc.Method[rpc.None, report.Ring]{Name: "ring"}
	// The argument is the expected number of peers, or zero.
	progressMethod = rpc.Method[int, report.Progress]{Name: "progress"}
	leaveMethod    = rpc.Method[rpc.None, leaveResponse]{Name: "leave"}
	checkMethod    = rpc.Method[rpc.None, report.Check]{Name: "check"}
	checksumMethod = rpc.Method[checksumArgs, rangeChecksum]{Name: "sample"}
	forgetMethod   = rpc.Method[forgetArgs, []report.Rebuilt]{Name: "forget"}
)

type reportResponse struct {
	Frame []byte          `json:"Frame"` // an encoded convergence.Report, with the addresses of the peer's neighbors
	Info  report.PeerInfo `json:"Info"`
}

// A keyCount is the number of unexpired keys, by database, in one peer's copy of an arc.
type keyCount struct {
	Keys     store.KeyCounts `json:"Keys"`
	Complete bool            `json:"Complete"` // the peer was a holder of the whole arc while it counted
}

type leaveResponse struct {
	Progress report.Progress `json:"Progress"`
	// Rejection, if not empty, says why the peer stays in the ring.
	Rejection string `json:"Rejection"`
}

type checksumArgs struct {
	Arc      keyspace.Arc `json:"Arc"`
	ListKeys bool         `json:"Listed"`
}

// A rangeChecksum summarizes one copy of an arc, from its start up to Through.
type rangeChecksum struct {
	Through  keyspace.Point `json:"Through"`
	KeyCount int64          `json:"Keys"`
	Sum      uint64         `json:"Sum"`
	Keys     []keyState     `json:"List,omitempty"` // only with ListKeys
}

type keyState struct {
	Key   []byte `json:"Key"`
	State string `json:"State"`
}

type forgetArgs struct {
	Peers  []keyspace.PeerID `json:"Peers"`
	DryRun bool              `json:"DryRun"`
}
