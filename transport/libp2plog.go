package transport

import (
	"context"
	"io"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/libp2p/go-libp2p/gologshim"
	"github.com/rs/zerolog"
)

// libp2p's log is process-wide, and keeps the first handler that it uses. So the handler is
// installed once, and only its destination changes.
var (
	libp2pLogger      atomic.Pointer[zerolog.Logger]
	installLogHandler = sync.OnceFunc(func() { gologshim.SetDefaultHandler(debugHandler{}) })
)

// routeLibp2pLogs sends libp2p's log to logger until the result is closed, or a later call
// replaces it. A logger with debug level disabled is ignored.
func routeLibp2pLogs(logger zerolog.Logger) io.Closer {
	installLogHandler()
	if logger.Debug().Enabled() {
		libp2pLogger.Store(&logger)
	}
	return logRoute{&logger}
}

type logRoute struct{ logger *zerolog.Logger }

func (r logRoute) Close() error {
	libp2pLogger.CompareAndSwap(r.logger, nil)
	return nil
}

// A debugHandler logs every record at debug level. libp2p's errors, such as a failed dial, are
// routine in a ring.
type debugHandler struct{ attrs []slog.Attr }

func (debugHandler) Enabled(context.Context, slog.Level) bool { return libp2pLogger.Load() != nil }

func (h debugHandler) Handle(_ context.Context, record slog.Record) error {
	logger := libp2pLogger.Load()
	if logger == nil {
		return nil
	}
	fields := zerolog.Dict()
	for _, attr := range slices.AppendSeq(slices.Clip(h.attrs), record.Attrs) {
		fields.Stringer(attr.Key, attr.Value)
	}
	logger.Debug().Dict("libp2p", fields).Msg(record.Message)
	return nil
}

func (h debugHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return debugHandler{slices.Concat(h.attrs, attrs)}
}

func (h debugHandler) WithGroup(string) slog.Handler { return h }
