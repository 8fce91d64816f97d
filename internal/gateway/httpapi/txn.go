package httpapi

import (
	"errors"
	"fmt"
	"io"

	"github.com/rondo/rondo/internal/cli/txnjson"
	"github.com/rondo/rondo/internal/gateway/admission"
	"github.com/rondo/rondo/internal/kv"
	"github.com/rondo/rondo/node"
)

const (
	txnPath = "/v1/txn"

	// txnCopyFactor also counts a value's JSON.
	txnCopyFactor = admission.CopyFactor + 1
	// txnOpBytes estimates the memory of a condition or an operation, in every layer, without its key and value.
	txnOpBytes = 1 << 10

	// The gets of a transaction share minReadBytes, which needs no charge, or generousReadBytes while memory
	// is plentiful. A value that exceeds its share costs another round trip.
	minReadBytes, generousReadBytes = 8 << 10, 1 << 20
	minKeyLimit                     = 64
)

var errTxnExceedsMemory = fmt.Errorf("the transaction is %w for this peer's memory limit for one connection; nothing was changed", node.ErrTooLarge)

func runTxn(rc *RequestContext, ring node.Node) error {
	if rc.r.ContentLength > txnjson.MaxTextSize {
		return txnjson.ErrTextTooLarge
	}
	if err := rc.rejectContentEncoding("the body must be plain JSON"); err != nil {
		return err
	}
	headerBytes := rc.usedBytes
	transaction, err := txnjson.Parse(bodyReader{rc}, func(textBytes, opCount int) error {
		return rc.addTxnBytes(headerBytes + txnCopyFactor*textBytes + txnOpBytes*opCount - rc.usedBytes)
	})
	if err != nil {
		return err
	}
	options, err := rc.reserveTxnResults(transaction.Operations())
	if err != nil {
		return err
	}
	if err := transaction.Run(kv.WithOptions(rc.StartTimeout(), options), ring); err != nil {
		return err
	}
	rc.streamJSON(txnjson.NewResponse(transaction))
	return nil
}

// addTxnBytes reserves extraBytes until the request ends. Beyond the connection's limit a retry cannot
// succeed, so the error is not a 503.
func (rc *RequestContext) addTxnBytes(extraBytes int) error {
	switch err := rc.reserve(extraBytes); {
	case errors.Is(err, admission.ErrClientLimit):
		return errTxnExceedsMemory
	case err != nil:
		return err
	}
	rc.usedBytes += extraBytes
	return nil
}

// reserveTxnResults reserves the memory of the response before the commit, after which nothing may fail.
func (rc *RequestContext) reserveTxnResults(ops []node.Op) (kv.Options, error) {
	getCount := 0
	for i := range ops {
		if ops[i].Kind == node.OpGet {
			getCount++
		}
	}
	if getCount == 0 {
		return kv.Options{}, nil
	}
	reserve := func(valueBytes int) error { return rc.addTxnBytes(txnCopyFactor * valueBytes) }
	keyLimit := max(minKeyLimit, generousReadBytes/getCount)
	if !rc.conn.client.TryReserve(rc.usedBytes + txnCopyFactor*getCount*keyLimit) {
		keyLimit = max(minKeyLimit, minReadBytes/getCount)
	}
	return kv.Options{KeyLimit: keyLimit, Reserve: reserve}, reserve(getCount * keyLimit)
}

// A bodyReader reads the request body, and records the client's progress.
type bodyReader struct{ rc *RequestContext }

func (r bodyReader) Read(buffer []byte) (int, error) {
	size, err := r.rc.readBody(r.rc.r.Body, buffer)
	if err != nil && !errors.Is(err, io.EOF) {
		err = newIncompleteBodyError(err)
	}
	return size, err
}
