package wire

import (
	"errors"
	"fmt"
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// The schema nests the enums of package command in messages, because package replica has a Status too.
const nestedPrefix = "command."

// enumValues maps a type name, and the normalized name of a constant, to the constant's number.
type enumValues map[string]map[string]int64

// loadGoEnums reads the exported constants from the source, because reflection cannot list them.
func loadGoEnums(t *testing.T) enumValues {
	t.Helper()
	enums := enumValues{}
	for _, directory := range []string{"../replica", "../health", "../command"} {
		scope := typeCheckPackage(t, directory).Scope()
		for _, name := range scope.Names() {
			object, isConstant := scope.Lookup(name).(*types.Const)
			if !isConstant || !object.Exported() {
				continue
			}
			if named, ok := object.Type().(*types.Named); ok {
				typeName := named.Obj().Name()
				if directory == "../command" {
					typeName = nestedPrefix + typeName
				}
				if enums[typeName] == nil {
					enums[typeName] = map[string]int64{}
				}
				enums[typeName][normalizeName(name)], _ = constant.Int64Val(object.Val())
			}
		}
	}
	return enums
}

func typeCheckPackage(t *testing.T, directory string) *types.Package {
	t.Helper()
	paths, err := filepath.Glob(directory + "/*.go")
	if err != nil {
		t.Fatal(err)
	}
	fileSet := token.NewFileSet()
	var files []*ast.File
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(fileSet, path, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, file)
	}
	// Imports are not loaded, which causes errors that do not affect the enums.
	config := types.Config{IgnoreFuncBodies: true, Error: func(error) {}}
	checked, _ := config.Check(directory, fileSet, files, nil)
	return checked
}

func checkEnums(schema protoreflect.FileDescriptor, goEnums enumValues) error {
	err := compareEnums(schema.Enums(), "", goEnums)
	for i := range schema.Messages().Len() {
		err = errors.Join(err, compareEnums(schema.Messages().Get(i).Enums(), nestedPrefix, goEnums))
	}
	return err
}

func compareEnums(enums protoreflect.EnumDescriptors, prefix string, goEnums enumValues) error {
	for i := range enums.Len() {
		enum, numbers := enums.Get(i), map[string]int64{}
		for j := range enum.Values().Len() {
			value := enum.Values().Get(j)
			numbers[normalizeName(value.Name())] = int64(value.Number())
		}
		if expected := goEnums[prefix+string(enum.Name())]; !maps.Equal(numbers, expected) {
			return fmt.Errorf("enum %s has values %v, expected %v", enum.Name(), numbers, expected)
		}
	}
	return nil
}
