package pebblestore

import (
	"fmt"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/rs/zerolog"

	"github.com/rondo/rondo/internal/resources"
)

// Options configures a Store. The zero value is valid.
type Options struct {
	Logger zerolog.Logger

	// FS replaces the real file system.
	FS vfs.FS

	// Fatal is called once, on its own goroutine, if the open store detects corruption or a write
	// fails, possibly in background work. Every later call returns the same error, and the store
	// should be closed.
	Fatal func(error)
}

const (
	// There are up to two logs, and Pebble flushes and compacts a few memtables at once. On a small
	// disk, all of these must fit in the reserved free space.
	maxLogSize      = 64 << 20
	maxMemTableSize = 16 << 20
	minMemTableSize = 256 << 10
	memTableDivisor = 64

	// Values of at least largeValue bytes go to blob files, which compactions do not rewrite.
	largeValue = 4 << 10

	bloomBitsPerKey = 10 // about 1% false positives
)

func (s *Store) computeSizes() (log, memTable int64) {
	usage, err := s.dir.fs.GetDiskUsage(s.dir.name)
	if err != nil {
		return maxLogSize, maxMemTableSize
	}
	share := max(minMemTableSize, int64(usage.TotalBytes/memTableDivisor))
	return min(2*share, maxLogSize), min(share, maxMemTableSize)
}

func (s *Store) newDatabaseOptions(disk vfs.FS, memTableSize int64, log zerolog.Logger) *pebble.Options {
	// Pebble retries failed compactions at once, which would flood the log.
	retries := log.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Minute})
	budget := resources.ProcessBudget()
	options := &pebble.Options{
		FS:                 disk,
		Logger:             pebbleLogger{log},
		FormatMajorVersion: pebble.FormatValueSeparation, // changing it needs a new currentFormat
		CacheSize:          budget.StoreCacheBytes,       // allocated on demand; includes the memtables
		MaxOpenFiles:       budget.StoreFiles,
		DisableWAL:         true, // see commitLog
		MemTableSize:       uint64(memTableSize),
		LBaseMaxBytes:      4 * memTableSize,

		MemTableStopWritesThreshold: 4, // commits continue during a flush
		L0CompactionThreshold:       2, // a single flush of deletions is enough to free their space
		// Avoid write stalls: a stalled commit would block forever if compactions kept failing.
		L0StopWritesThreshold: 1000,
		FlushDelayDeleteRange: 10 * time.Second, // otherwise a cleared arc's space is not reclaimed

		EventListener: &pebble.EventListener{
			DataCorruption:  func(info pebble.DataCorruptionInfo) { s.failure.set(s.dir.newCorruptError(info.Details)) },
			BackgroundError: func(err error) { retries.Warn().Err(err).Msg("background flush or compaction failed") },
		},
	}
	options.Experimental.CompactionScheduler = s.compactions
	// A compaction needs free space for about ten tables, so they must not grow with each level.
	for level := range options.TargetFileSizes {
		options.TargetFileSizes[level] = min(memTableSize/4<<level, s.logSize/8)
	}
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(bloomBitsPerKey) // deeper levels inherit it
	options.Experimental.ValueSeparationPolicy = func() pebble.ValueSeparationPolicy {
		return pebble.ValueSeparationPolicy{
			Enabled:               true,
			MinimumSize:           largeValue,
			MaxBlobReferenceDepth: 10,
			RewriteMinimumAge:     0, // nothing would trigger the rewrite later
			TargetGarbageRatio:    s.selectBlobGarbageRatio(),
		}
	}
	// Metadata records are short-lived. In a blob file, long-lived values would delay reclaiming their
	// space.
	options.Experimental.SpanPolicyFunc = pebble.MakeStaticSpanPolicyFunc(pebble.DefaultComparer.Compare,
		pebble.KeyRange{Start: []byte{recordRow}, End: []byte{recordRow + 1}},
		pebble.SpanPolicy{ValueStoragePolicy: pebble.ValueStorageLowReadLatency})
	return options
}

type pebbleLogger struct{ log zerolog.Logger }

func (l pebbleLogger) Infof(format string, args ...any)  { l.log.Debug().Msgf(format, args...) }
func (l pebbleLogger) Errorf(format string, args ...any) { l.log.Error().Msgf(format, args...) }

// Fatalf must not return. Only Pebble's own bugs reach it, not I/O errors or corruption.
func (l pebbleLogger) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
