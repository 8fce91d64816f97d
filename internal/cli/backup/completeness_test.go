package backup

import (
	"errors"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/testutil/nodetest"
	"github.com/rondo/rondo/node"
)

func exportKeys(t *testing.T, count int) string {
	t.Helper()
	values := map[string]string{}
	for i := range count {
		values[strconv.Itoa(i)] = "v"
	}
	var file strings.Builder
	if _, err := Export(t.Context(), newFakeRing(values), &file, "", Options{}); err != nil {
		t.Fatal(err)
	}
	return file.String()
}

func importText(t *testing.T, ring node.Node, text string) (Result, error) {
	return Import(t.Context(), ring, strings.NewReader(text), 0, Options{})
}

func TestImportDetectsTruncationAtEveryOffset(t *testing.T) {
	file := strings.TrimSuffix(exportKeys(t, 4), "\n")
	for size := 1; size < len(file); size++ {
		prefix := file[:size]
		result, err := importText(t, newFakeRing(map[string]string{}), prefix)
		if err == nil || !strings.Contains(err.Error(), "truncated") || result.Imported != int64(strings.Count(prefix, "}")) {
			t.Errorf("Import(%q) = %+v, %v", prefix, result, err)
		}
	}
}

func TestImportChecksCombinedAndFilteredExports(t *testing.T) {
	whole, unmarked := exportKeys(t, 4), generateLines(1, 1)
	lines := slices.Collect(strings.Lines(whole))
	for name, test := range map[string]struct {
		input    string
		expected error
	}{
		"empty":                 {exportKeys(t, 0), nil},
		"one record":            {exportKeys(t, 1), nil},
		"concatenated":          {whole + exportKeys(t, 2), nil},
		"reordered":             {lines[3] + lines[1] + lines[2] + lines[0], nil},
		"with unmarked records": {unmarked + whole + unmarked, nil},
		"truncated, whole":      {lines[0] + whole, ErrIncomplete},
		"whole, truncated":      {whole + lines[0], ErrIncomplete},
		"truncated, unmarked":   {lines[0] + unmarked, ErrIncomplete},
		"first line missing":    {lines[1] + lines[2] + lines[3], ErrIncomplete},
		"middle line only":      {lines[1], ErrIncomplete},
		"totals overflow":       {`{"key":"","value":"","total":18446744073709551615}` + "\n" + `{"key":"","value":"","total":3}` + "\n", ErrIncomplete},
	} {
		result, err := importText(t, newFakeRing(map[string]string{}), test.input)
		if !errors.Is(err, test.expected) || result.Imported != int64(strings.Count(test.input, "\n")) {
			t.Errorf("%s: Import = %+v, %v; expected %v", name, result, err, test.expected)
		}
	}
}

func TestImportDetectsFailedExport(t *testing.T) {
	source := newFakeRing(map[string]string{"a": "", "b": "", "c": ""})
	incompleteCount := 0
	for key := range source.values {
		source.beforeRequest = failRequestsForKey(key)
		var file strings.Builder
		keyCount, _ := Export(t.Context(), source, &file, "", Options{})
		result, err := importText(t, newFakeRing(map[string]string{}), file.String())
		if errors.Is(err, ErrIncomplete) && result.Imported == keyCount {
			incompleteCount++
		}
	}
	if incompleteCount != 2 { // the third export fails before its first record
		t.Errorf("%d failed exports were detected, expected 2", incompleteCount)
	}
}

// The fixture is the output of a release whose exports had no markers. Never regenerate it.
func TestReleasedExportImportsWhole(t *testing.T) {
	file, err := os.ReadFile("testdata/released.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	ring := nodetest.StartPeer(t)
	if result, err := importText(t, ring, string(file)); err != nil || result != (Result{Imported: 4}) {
		t.Fatalf("Import = %+v, %v", result, err)
	}
	values := map[string]string{}
	for item, err := range ring.Items(t.Context(), node.Query{Values: true}) {
		if err != nil || item.Expires.IsZero() == (item.Key == "lasting") {
			t.Fatalf("got %+v, %v", item, err)
		}
		values[item.Key] = string(item.Value)
	}
	if expected := map[string]string{"": "", "text": "<é>\nb", "\xff\x00": "\x1b\xfe", "lasting": "v"}; !maps.Equal(values, expected) {
		t.Errorf("got %q, expected %q", values, expected)
	}
}
