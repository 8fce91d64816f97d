package httpapi

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/cli/txnjson"
	"github.com/rondo/rondo/internal/gateway/admission"
	"github.com/rondo/rondo/internal/resources"
	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/internal/testutil/gatewaytest"
	"github.com/rondo/rondo/internal/testutil/nodetest"
)

const (
	postTxn = "POST /v1/txn"
	// putMarker is an operation whose key must stay absent if its transaction fails.
	putMarker = `{"op":"put","key":"marker","value":""}`
)

var variableFields = regexp.MustCompile(`"(version|expires)":"[^"]+"`)

func TestTxnReturnsOneResultPerOperation(t *testing.T) {
	s := startServer(t, nodetest.StartPeer(t), Config{})
	version := s.ExpectStatus(204, "PUT /v1/keys/a", "old").Header.Get("ETag")
	response := s.ExpectStatus(200, postTxn, `{
		"if": [{"key":"a","version":`+version+`}, {"key":"a","value":"old"}, {"key":"a","absent":false}, {"key":"n","absent":true}],
		"then": [{"op":"put","key_base64":"/8AA","value_base64":"/w==","ttl":"1h"}, {"op":"get","key_base64":"/8AA"},
			{"op":"incr","key":"n","by":0}, {"op":"put","key":"<&>","value":""}, {"op":"get","key":"<&>"},
			{"op":"del","key":"a"}, {"op":"del","key":"a"}, {"op":"get","key":"a"}]}`)
	testutil.AssertEqual(t, "the response", variableFields.ReplaceAllString(response.Body, "$1"), `{"results":[`+
		`{"op":"put","key_base64":"/8AA",version},{"op":"get","key_base64":"/8AA","value_base64":"/w==",expires,version,"found":true},`+
		`{"op":"incr","key":"n","value":0,version},{"op":"put","key":"<&>",version},{"op":"get","key":"<&>","value":"",version,"found":true},`+
		`{"op":"del","key":"a","deleted":true},{"op":"del","key":"a","deleted":false},{"op":"get","key":"a","found":false}]}`+"\n")
	testutil.AssertEqual(t, "the type", response.Header.Get("Content-Type"), "application/json")
	stored := s.ExpectStatus(200, "GET /v1/keys/%FF%C0%00", "")
	testutil.AssertEqual(t, "whether the response has the stored version", strings.Contains(response.Body, stored.Header.Get("ETag")), true)
	testutil.AssertEqual(t, "the empty response", s.ExpectStatus(200, postTxn, `{"then":[]}`).Body, `{"results":[]}`+"\n")
}

func TestFailedTxnNamesItsCauseAndChangesNothing(t *testing.T) {
	s := startServer(t, nodetest.StartPeer(t), Config{})
	s.ExpectStatus(204, "PUT /v1/keys/text", "text")
	for _, test := range []struct {
		status                          int
		conditions, operation, expected string
	}{
		{412, `{"key":"a","absent":true},{"key":"text","absent":true}`, putMarker, `"failed":{"list":"if","index":1,"key":"text"}`},
		{412, `{"key":"text","version":"0-0"}`, putMarker, `if[0]: condition not met: expected key \"text\" to have version 0-0`},
		{412, `{"key":"text","value":"other"}`, `{"op":"incr","key":"text"}`, `"code":"condition_failed"`},
		{412, `{"key":"marker","absent":false}`, putMarker, "to exist"},
		{409, `{"key":"a","absent":true}`, `{"op":"incr","key":"text"}`, `"failed":{"list":"then","index":1,"key":"text"}`},
		{400, "", `{"op":"get","key":"a","tll":"1s"}`, `then[1]: unknown field \"tll\"`},
		{413, "", `{"op":"get","key":"` + strings.Repeat("k", 1<<17) + `"}`, "then[1].key is too large"},
	} {
		response := s.ExpectStatus(test.status, postTxn, fmt.Sprintf(`{"if":[%s],"then":[%s,%s]}`, test.conditions, putMarker, test.operation))
		if !strings.Contains(response.Body, test.expected) {
			t.Errorf("got %s, expected it to contain %s", response.Body, test.expected)
		}
	}
	const body, rawPost = `{"then":[` + putMarker + `]}`, postTxn + " HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s"
	s.ExpectStatus(403, postTxn, body, "Origin: http://other.example", "Content-Type: text/plain")
	s.ExpectStatus(415, postTxn, body, "Content-Encoding: gzip")
	expectStatusLine(t, s.sendRaw(rawPost, txnjson.MaxTextSize+1, ""), "413")
	truncated := s.sendRaw(rawPost, len(body)+1, body)
	_ = truncated.CloseWrite()
	expectStatusLine(t, truncated, "400")
	s.ExpectStatus(404, "GET /v1/keys/marker", "")
}

func TestTxnReservesMemoryBeforeItCommits(t *testing.T) {
	const limitBytes = 1 << 20
	s, controller := startLimitedServer(t, admission.Config{SharedBytes: limitBytes, ClientBytes: limitBytes})
	large := strings.Repeat("v", limitBytes/5)
	s.ExpectStatus(204, "PUT /v1/keys/a", large)
	s.ExpectStatus(204, "PUT /v1/keys/b", large)
	putLarge, getLarge, getAbsent := `{"op":"put","key":"a","value":"`+large+`"}`, `{"op":"get","key":"a"}`, `{"op":"get","key":"absent"}`
	formatTxn := func(operations ...string) string { return `{"then":[` + strings.Join(operations, ",") + `]}` }

	response := gatewaytest.DecodeJSON[struct{ Results []struct{ Value string } }](t, s.ExpectStatus(200, postTxn, formatTxn(getLarge, getAbsent)))
	testutil.AssertEqual(t, "the value's integrity", response.Results[0].Value == large, true)
	s.ExpectStatus(413, postTxn, formatTxn(putMarker, putLarge, putLarge))
	s.ExpectStatus(413, postTxn, formatTxn(putMarker, getLarge, `{"op":"get","key":"b"}`))
	s.ExpectStatus(413, postTxn, formatTxn(putMarker, strings.Repeat(getAbsent+",", 2*limitBytes/txnOpBytes)+getAbsent))
	testutil.WaitUntilTrue(t, "all memory to be released", func() bool { return controller.ReadUsage().ChargedBytes == 0 })

	for range 2 { // the pool, and the overdraft
		testutil.RequireNoError(t, controller.Admit(admission.Redis, func() {}).Reserve(t.Context(), resources.ExemptBytes+limitBytes, testutil.Timeout))
	}
	s.ExpectStatus(503, postTxn+"?timeout=10ms", formatTxn(putMarker, putLarge))
	s.ExpectStatus(503, postTxn+"?timeout=500ms", formatTxn(putMarker, getLarge))
	s.ExpectStatus(404, "GET /v1/keys/marker", "")
	s.ExpectStatus(200, postTxn, formatTxn(putMarker, getAbsent))
}
