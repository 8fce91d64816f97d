package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"unicode/utf8"

	"github.com/rondo/rondo/node"
)

const maxValueBytes = 4 << 10

func (s sessions) newHandler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /sessions", handler(func(r *http.Request) ([]byte, error) {
		id, err := s.create(r.Context())
		return []byte(id), err
	}))
	mux.Handle("GET /sessions/{id}", handler(func(r *http.Request) ([]byte, error) {
		return s.read(r.Context(), r.PathValue("id"))
	}))
	mux.Handle("PUT /sessions/{id}/{field}", handler(func(r *http.Request) ([]byte, error) {
		value, err := io.ReadAll(io.LimitReader(r.Body, maxValueBytes+1))
		if err != nil || len(value) > maxValueBytes || !utf8.Valid(value) {
			return nil, fmt.Errorf("%w: send up to %d bytes of text", node.ErrInvalid, maxValueBytes)
		}
		return nil, s.set(r.Context(), r.PathValue("id"), r.PathValue("field"), string(value))
	}))
	mux.Handle("DELETE /sessions/{id}", handler(func(r *http.Request) ([]byte, error) {
		return nil, s.delete(r.Context(), r.PathValue("id"))
	}))
	return mux
}

type handler func(*http.Request) ([]byte, error)

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := h(r)
	switch {
	case err == nil:
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_, _ = w.Write(body) // a write error means that the client disconnected
	case errors.Is(err, node.ErrNotFound):
		// The ring returns this only when it is certain, so an outage logs nobody out.
		http.Error(w, "no such session", http.StatusNotFound)
	case errors.Is(err, node.ErrInvalid):
		http.Error(w, err.Error(), http.StatusBadRequest)
	default:
		// Each request is idempotent, so an unknown outcome may be retried as well.
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	}
}
