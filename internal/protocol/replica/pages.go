package replica

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/rondo/rondo/internal/codec"
	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/store"
)

// PagePrefix is the name prefix of the store records that hold dirty flags, dedup records and intents.
const PagePrefix = "journal/"

// maxPageItems, which counts each result, keeps a page well below the codec's element limit.
const maxPageItems = 32 << 10

// A pageWriter saves the dirty flags, dedup records and intents of one commit as one page, in the same batch as
// their values. A page is deleted when its refCount reaches zero. Until then a crash may restore cleared
// entries, which only causes a redundant repair. An intent must not be restored to an earlier state, so a later
// page has a resolution for each change, until the intent's own page is rewritten or deleted.
type pageWriter struct {
	loop        *eventloop.Loop
	volatile    bool
	isLoading   bool
	currentPage *page
	lastPageID  uint64
	// The pages that got their first dependent since the last rewriteOldPages, and those before that.
	outdated, oldOutdated []*page
	resolutionSlab        slab[resolution]
}

// A slab amortizes the small allocations that each write makes on each replica.
type slab[T any] []T

func (s *slab[T]) new(value T) *T {
	if len(*s) == cap(*s) {
		*s = make([]T, 0, 32)
	}
	*s = append(*s, value)
	return &(*s)[len(*s)-1]
}

type page struct {
	id           uint64
	dirtyFlags   []*dirtyFlag
	dedupRecords []*dedupEntry
	intents      []*storedIntent
	resolutions  []*resolution
	dependents   []*resolution // in later pages, for intents of this one
	itemCount    int
	refCount     int
	stored       bool
	queued       bool
}

// A resolution is the new state of an intent in an earlier page.
type resolution struct {
	vote  VoteID
	state IntentState
	page  *page // nil once it is not needed
}

type savedPage struct {
	keys         []string
	legacyKeys   []string // written by data directory format 2, which did not escape keys
	dedupRecords []DedupRecord
	intents      []Intent
	resolutions  []resolution
}

func (p *savedPage) Fields(c *codec.Coder) {
	c.Strings(1, &p.legacyKeys)
	c.List(2, &p.dedupRecords, (*DedupRecord).Fields)
	c.Strings(3, &p.keys)
	c.List(4, &p.intents, (*Intent).Fields)
	c.List(5, &p.resolutions, func(r *resolution, c *codec.Coder) {
		r.vote.fields(c, 1)
		c.Uint(4, &r.state)
	})
}

// loadPages restores the tables from records, which are sorted by name. Unless keepsRoles is set, it keeps only
// the intents.
func (e *env) loadPages(records []store.Record, keepsRoles bool) error {
	w := e.pages
	for _, record := range records {
		var saved savedPage
		id, err := strconv.ParseUint(strings.TrimPrefix(record.Name, PagePrefix), 16, 64)
		if err == nil {
			err = codec.Decode(record.Data, &saved)
		}
		if err != nil {
			return fmt.Errorf("reading %q: %w", record.Name, err)
		}
		w.currentPage, w.lastPageID, w.isLoading = &page{id: id, stored: true}, id, true
		if !keepsRoles || len(saved.intents)+len(saved.resolutions) > 0 {
			w.scheduleSave(w.currentPage) // with the current states, so that no resolution is needed
		}
		for _, key := range saved.legacyKeys {
			saved.keys = append(saved.keys, store.QualifyKey(0, key))
		}
		if !keepsRoles {
			saved.keys, saved.dedupRecords = nil, nil
		}
		e.loadPage(&saved)
	}
	w.currentPage, w.isLoading = nil, false
	return nil
}

func (e *env) loadPage(saved *savedPage) {
	for _, key := range saved.keys {
		e.dirty.set(&dirtyFlag{key: key, point: store.PointOf(key)})
	}
	for _, dedupRecord := range saved.dedupRecords {
		e.dedup.add(dedupRecord)
	}
	// A resolution refers to an earlier page, even if this one has an intent with the same ID.
	for _, r := range saved.resolutions {
		if intent := e.intents.findStored(r.vote); intent != nil && r.state > intent.State {
			e.intents.resolve(intent, r.state)
		}
	}
	for i := range saved.intents {
		e.intents.add(&saved.intents[i], nil)
	}
}

func (w *pageWriter) pinCurrentPage(itemCount int) *page {
	if w.currentPage == nil || w.currentPage.itemCount >= maxPageItems && !w.isLoading {
		w.lastPageID++
		w.currentPage = &page{id: w.lastPageID}
		w.scheduleSave(w.currentPage)
	}
	w.currentPage.refCount++
	w.currentPage.itemCount += itemCount
	return w.currentPage
}

// saveResolution makes the new state of an intent in intentPage durable with the next commit.
func (w *pageWriter) saveResolution(intentPage *page, vote VoteID, state IntentState) {
	if w.volatile || intentPage.queued {
		return
	}
	r := w.resolutionSlab.new(resolution{vote, state, w.pinCurrentPage(1)})
	r.page.resolutions = append(r.page.resolutions, r)
	if len(intentPage.dependents) == 0 {
		w.outdated = append(w.outdated, intentPage)
	}
	intentPage.dependents = append(intentPage.dependents, r)
}

// rewriteOldPages keeps one long-lived entry from retaining its page's dependents, and through them all later pages.
func (w *pageWriter) rewriteOldPages() {
	for _, p := range w.oldOutdated {
		if len(p.dependents) > 0 {
			w.scheduleSave(p)
		}
	}
	w.oldOutdated, w.outdated = w.outdated, nil
}

// scheduleSave writes p in the next commit, or deletes it if it is unreferenced.
func (w *pageWriter) scheduleSave(p *page) {
	if w.volatile || p.queued {
		return
	}
	p.queued = true
	for _, r := range p.dependents {
		w.unpinPage(&r.page)
	}
	p.dependents = nil
	w.loop.Disk.BeforeCommit(func(b *store.Batch) {
		p.queued = false
		if w.currentPage == p {
			w.currentPage = nil
		}
		name := fmt.Sprintf("%s%016x", PagePrefix, p.id)
		if p.refCount > 0 {
			b.PutRecord(name, p.encode())
		} else if p.stored {
			b.DeleteRecord(name)
			*p = page{id: p.id} // outdated may still refer to it
		}
		p.stored = p.refCount > 0
	})
}

func (p *page) encode() []byte {
	saved := &savedPage{
		keys: make([]string, 0, len(p.dirtyFlags)), dedupRecords: make([]DedupRecord, 0, len(p.dedupRecords)),
		intents: make([]Intent, 0, len(p.intents)), resolutions: make([]resolution, 0, len(p.resolutions)),
	}
	sizeBytes := overheadBytes * p.refCount
	for _, flag := range p.dirtyFlags {
		if flag.page != nil {
			saved.keys = append(saved.keys, flag.key)
		}
	}
	for _, r := range p.dedupRecords {
		if r.page != nil {
			saved.dedupRecords = append(saved.dedupRecords, r.DedupRecord)
		}
	}
	for _, intent := range p.intents {
		if intent.page != nil {
			saved.intents, sizeBytes = append(saved.intents, intent.Intent), sizeBytes+intent.size()-overheadBytes
		}
	}
	for _, r := range p.resolutions {
		if r.page != nil {
			saved.resolutions = append(saved.resolutions, *r)
		}
	}
	return codec.Append(make([]byte, 0, sizeBytes), saved)
}

func (w *pageWriter) unpinPage(p **page) {
	(*p).refCount--
	if (*p).refCount == 0 {
		w.scheduleSave(*p)
	}
	*p = nil
}
