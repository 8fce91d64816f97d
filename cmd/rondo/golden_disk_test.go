package main

import (
	"io/fs"
	"os"
	"regexp"
	"slices"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/rondo/rondo/store/pebblestore"
)

// nameNormalizers replace the variable parts of record and file names, in this order.
var nameNormalizers = []struct {
	pattern     *regexp.Regexp
	replacement string
}{
	{regexp.MustCompile(`(?s)\x00\x24\x08\x01\x12\x20.*`), "<peer ID>"}, // the multihash of an Ed25519 key
	{regexp.MustCompile(`\b[0-9a-f]{16}\b`), "<hex16>"},
	{regexp.MustCompile(`\b[0-9a-f]{8}\b`), "<hex8>"},
	{regexp.MustCompile(`\b[0-9]{6}\b`), "<number>"},
	{regexp.MustCompile(`/[0-9a-f]{4}$`), "/<hex4>"},
}

// optionalRecords maps each record pattern whose presence depends on timing to the
// string constant that it is built from, which detects a rename in every run.
var optionalRecords = map[string]string{
	"copy-history":    "copy-history",
	"journal/<hex16>": "journal/",
	"probe":           "probe",
	"views":           "views",
	"views/<hex4>":    "views",
}

// optionalFiles depend on the timing of Pebble's flushes and compactions.
var optionalFiles = []string{"pebble/<number>.blob", "pebble/<number>.log", "pebble/<number>.sst"}

func TestGoldenDataDirectory(t *testing.T) {
	t.Parallel()
	actual := runGoldenScript(t, "disk")
	constants := slices.Concat(listStringLiterals(t, isConstantDeclaration)...)
	for pattern, constant := range optionalRecords {
		actual.addLines("optional records", pattern)
		if !slices.Contains(constants, constant) {
			t.Errorf("no string constant has the value %q, which the record name %s requires", constant, pattern)
		}
	}
	actual.addLines("optional files", optionalFiles...)
	compareGolden(t, "disk", actual)
}

func normalizeName(name string) string {
	for _, normalizer := range nameNormalizers {
		name = normalizer.pattern.ReplaceAllString(name, normalizer.replacement)
	}
	return name
}

// "record-disk DIRECTORY" records the file and record name patterns in the data
// directory of a stopped peer, except the optional ones.
func (s snapshot) recordDisk(ts *testscript.TestScript, args []string) {
	directory := ts.MkAbs(args[0])
	// List the files first, as opening the store creates more.
	ts.Check(fs.WalkDir(os.DirFS(directory), ".", func(path string, entry fs.DirEntry, err error) error {
		if pattern := normalizeName(path); err == nil && !entry.IsDir() && !slices.Contains(optionalFiles, pattern) {
			s.addLines("required files", pattern)
		}
		return err
	}))
	database, err := pebblestore.Open(directory, pebblestore.Options{})
	ts.Check(err)
	defer func() { ts.Check(database.Close()) }()
	records, err := database.Records("")
	ts.Check(err)
	for _, record := range records {
		if pattern := normalizeName(record.Name); optionalRecords[pattern] == "" {
			s.addLines("required records", pattern)
		}
	}
}
