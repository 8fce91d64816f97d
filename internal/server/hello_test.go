package server

import (
	"context"
	"testing"

	"github.com/rondo/rondo/internal/protocol/bootstrap"
	"github.com/rondo/rondo/internal/rpc"
	"github.com/rondo/rondo/internal/testutil"
)

// Running peers depend on these names.
func TestHelloWireFormatBeforeThePeerHasARing(t *testing.T) {
	var mux rpc.Mux
	mux.Handle(helloMethod, func(_ context.Context, hello bootstrap.Hello) (bootstrap.Reply, error) {
		return bootstrap.Reply{Ring: hello.Ring, Incarnation: 9}, nil
	})
	const ring = `"ring":{"id":1,"copies":3,"memory":true}`
	response := mux.Serve(t.Context(), 0, "", []byte(`{"Method":"hello","Ring":0,"Args":{`+ring+`}}`))
	testutil.AssertEqual(t, "the response", string(response), `{"Result":{`+ring+`,"incarnation":9}}`)
}
