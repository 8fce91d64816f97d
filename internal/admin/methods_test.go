package admin

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/rondo/rondo/internal/rpc"
	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/report"
)

// A recordedCall is an rpc.Network that records one request, and returns a fixed response.
type recordedCall struct{ request, response string }

func (*recordedCall) RingID() uint64 { return 7 }

func (c *recordedCall) RoundTrip(_ context.Context, _ keyspace.PeerID, request []byte) ([]byte, error) {
	c.request = string(request)
	return []byte(c.response), nil
}

// assertWireFormat requires that method has the given name, and the given JSON for args and its result.
func assertWireFormat[A, R any](t *testing.T, method rpc.Method[A, R], args A, name, argsJSON, resultJSON string) {
	t.Helper()
	call := &recordedCall{response: `{"Result":` + resultJSON + `}`}
	result := testutil.Must(method.Call(t.Context(), call, "", args))(t)
	testutil.AssertEqual(t, "the request", call.request, fmt.Sprintf(`{"Method":%q,"Ring":7,"Args":%s}`, name, argsJSON))
	testutil.AssertEqual(t, "the result of "+name, encodeJSON(t, result), resultJSON)
}

func encodeJSON(t *testing.T, value any) string { return string(testutil.Must(json.Marshal(value))(t)) }

// Running peers depend on these names. The golden files of cmd/rondo pin the JSON of package report.
func TestWireFormat(t *testing.T) {
	const peerID = `"12D3KooWJrqTuGLaGJXrwR1s4amCfUV9WkJdwjMKjMSnmFjddp7m"`
	var id keyspace.PeerID
	testutil.RequireNoError(t, json.Unmarshal([]byte(peerID), &id))
	point, arc := encodeJSON(t, keyspace.Point{}), encodeJSON(t, keyspace.Arc{})
	status, progress := encodeJSON(t, report.Status{}), encodeJSON(t, report.Progress{})

	assertWireFormat(t, readyMethod, rpc.None{}, "ready", `{}`, `{}`)
	assertWireFormat(t, statusMethod.Method, rpc.None{}, "status", `{}`, status)
	assertWireFormat(t, statusOfMethod, id, "status of", peerID, status)
	assertWireFormat(t, lookupMethod, keyspace.Point{}, "lookup", point, encodeJSON(t, report.Lookup{}))
	assertWireFormat(t, holdersMethod, keyspace.Point{}, "holders", point, `[`+peerID+`]`)
	assertWireFormat(t, reportMethod.Method, true, "report", `true`, `{"Frame":"AQ==","Info":`+encodeJSON(t, report.PeerInfo{})+`}`)
	assertWireFormat(t, countMethod.Method, []keyspace.Arc{{}}, "count", `[`+arc+`]`, `[{"Keys":[1],"Complete":true}]`)
	assertWireFormat(t, statusMethod.relayed(), relayArgs[rpc.None]{To: id}, "relay status", `{"To":`+peerID+`,"Args":{}}`, status)
	assertWireFormat(t, ringMethod, rpc.None{}, "ring", `{}`, encodeJSON(t, report.Ring{}))
	assertWireFormat(t, progressMethod, 3, "progress", `3`, progress)
	assertWireFormat(t, leaveMethod, rpc.None{}, "leave", `{}`, `{"Progress":`+progress+`,"Rejection":"reason"}`)
	assertWireFormat(t, checkMethod, rpc.None{}, "check", `{}`, encodeJSON(t, report.Check{}))
	assertWireFormat(t, checksumMethod, checksumArgs{ListKeys: true}, "sample", `{"Arc":`+arc+`,"Listed":true}`,
		`{"Through":`+point+`,"Keys":1,"Sum":2,"List":[{"Key":"AQ==","State":"state"}]}`)
	assertWireFormat(t, forgetMethod, forgetArgs{[]keyspace.PeerID{id}, true}, "forget", `{"Peers":[`+peerID+`],"DryRun":true}`, encodeJSON(t, []report.Rebuilt{{}}))
}
