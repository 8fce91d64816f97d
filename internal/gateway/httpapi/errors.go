package httpapi

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/rondo/rondo/internal/cli/txnjson"
	"github.com/rondo/rondo/internal/gateway/admission"
	"github.com/rondo/rondo/node"
)

// An apiError is the status and JSON body of an error response.
type apiError struct {
	status  int
	Code    string           `json:"code"`
	Message string           `json:"error"`
	Failed  *txnjson.Failure `json:"failed,omitzero"`
}

func (apiErr *apiError) Error() string { return apiErr.Message }

func newAPIError(status int, code, format string, args ...any) error {
	return &apiError{status: status, Code: code, Message: fmt.Sprintf(format, args...)}
}

// NewInvalidError returns an error that is sent with status 400.
func NewInvalidError(format string, args ...any) error {
	return newAPIError(http.StatusBadRequest, "invalid", format, args...)
}

// NewUnavailableError returns an error that is sent with status 503.
func NewUnavailableError(reason string) error {
	return newAPIError(http.StatusServiceUnavailable, "unavailable", "%s", reason)
}

// errorMappings lists specific errors before the general ones that they also match.
var errorMappings = []struct {
	kind   error
	status int
	code   string
}{
	{node.ErrOutcomeUnknown, http.StatusGatewayTimeout, "outcome_unknown"},
	{node.ErrNotFound, http.StatusNotFound, "not_found"},
	{node.ErrConditionFailed, http.StatusPreconditionFailed, "condition_failed"},
	{node.ErrTooLarge, http.StatusRequestEntityTooLarge, "too_large"},
	{node.ErrNotInteger, http.StatusConflict, "not_integer"},
	{node.ErrOverflow, http.StatusConflict, "overflow"},
	{node.ErrInvalid, http.StatusBadRequest, "invalid"},
	{node.ErrFull, http.StatusServiceUnavailable, "full"},
	{admission.ErrNoMemory, http.StatusServiceUnavailable, "unavailable"},
	{admission.ErrClientLimit, http.StatusServiceUnavailable, "unavailable"},
	{node.ErrUnavailable, http.StatusServiceUnavailable, "unavailable"},
}

func toAPIError(err error) *apiError {
	if apiErr, ok := errors.AsType[*apiError](err); ok {
		return apiErr
	}
	for _, mapping := range errorMappings {
		if errors.Is(err, mapping.kind) {
			failure, _ := errors.AsType[*txnjson.Failure](err)
			return &apiError{mapping.status, mapping.code, err.Error(), failure}
		}
	}
	return &apiError{status: http.StatusInternalServerError, Code: "internal", Message: err.Error()}
}
