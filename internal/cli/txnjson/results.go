package txnjson

import (
	"encoding/json/jsontext"
	"encoding/json/v2"

	"github.com/rondo/rondo/internal/cli/backup"
	"github.com/rondo/rondo/node"
)

// A Response is the JSON form of the results of Transaction.Operations.
type Response struct {
	Results resultList `json:"results"`
}

// NewResponse returns the results of a transaction that has committed.
func NewResponse(t *Transaction) Response { return Response{t.Operations()} }

// A resultList encodes one result at a time, so that the encoder never holds a copy of all the values.
type resultList []node.Op

// MarshalJSONTo implements json.MarshalerTo.
func (l resultList) MarshalJSONTo(encoder *jsontext.Encoder) error {
	if err := encoder.WriteToken(jsontext.BeginArray); err != nil {
		return err
	}
	for i := range l {
		if err := json.MarshalEncode(encoder, newResult(&l[i])); err != nil {
			return err
		}
	}
	return encoder.WriteToken(jsontext.EndArray)
}

// OpName returns the "op" of an operation.
func OpName(kind node.OpKind) string { return opNames[kind] }

// newResult returns "op", the key, and the JSON of the command of that name.
func newResult(op *node.Op) any {
	if op.Kind == node.OpIncrement {
		return struct {
			Op string `json:"op"`
			backup.Key
			Value   int64        `json:"value"`
			Version node.Version `json:"version"`
		}{OpName(op.Kind), backup.NewKey(op.Key), op.Sum, op.Item.Version}
	}
	result := struct {
		Op string `json:"op"`
		backup.Record
		Version node.Version `json:"version,omitzero"`
		Found   *bool        `json:"found,omitzero"`
		Deleted *bool        `json:"deleted,omitzero"`
	}{Op: OpName(op.Kind), Key: backup.NewKey(op.Key)}
	switch exists := op.Err == nil; {
	case op.Kind == node.OpPut:
		result.Version = op.Item.Version
	case op.Kind == node.OpDelete:
		result.Deleted = &exists
	case exists:
		result.Record, result.Version, result.Found = backup.NewRecord(op.Item), op.Item.Version, &exists
	default:
		result.Found = &exists
	}
	return result
}
