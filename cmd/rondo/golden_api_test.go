package main

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// TestGoldenAPI records the exported API from the compiler's export data. It omits
// parameter names and unexported members, on which callers cannot depend.
func TestGoldenAPI(t *testing.T) {
	t.Parallel()
	actual, packages := snapshot{}, importer.ForCompiler(token.NewFileSet(), "gc", openExportData)
	for _, name := range []string{"node", "report", "hashring"} {
		imported, err := packages.Import("github.com/rondo/rondo/" + name)
		if err != nil {
			t.Fatal(err)
		}
		for _, identifier := range imported.Scope().Names() {
			if object := imported.Scope().Lookup(identifier); object.Exported() {
				actual.addLines("package "+name, formatObject(object)...)
			}
		}
	}
	compareGolden(t, "api", actual)
}

func openExportData(importPath string) (io.ReadCloser, error) {
	command := exec.Command("go", "list", "-export", "-f", "{{.Export}}", importPath)
	command.Stderr = os.Stderr
	path, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("go list -export %s: %w", importPath, err)
	}
	return os.Open(strings.TrimSpace(string(path)))
}

func formatObject(object types.Object) []string {
	switch object := object.(type) {
	case *types.Const:
		return []string{fmt.Sprintf("const %s %s = %s", object.Name(), formatType(object.Type()), object.Val())}
	case *types.Func:
		return []string{"func " + object.Name() + formatSignature(object.Signature())}
	case *types.TypeName:
		return formatTypeDeclaration(object)
	default:
		return []string{"var " + object.Name() + " " + formatType(object.Type())}
	}
}

func formatTypeDeclaration(object *types.TypeName) (lines []string) {
	prefix, declared := "type "+object.Name()+" ", types.Unalias(object.Type())
	if object.IsAlias() {
		lines = append(lines, prefix+"= "+formatType(declared))
	}
	switch underlying := declared.Underlying().(type) {
	case *types.Struct:
		lines = append(lines, prefix+"struct")
		for field := range underlying.Fields() {
			if field.Embedded() && field.Exported() {
				lines = append(lines, prefix+"embeds "+formatType(field.Type()))
			} else if field.Exported() {
				lines = append(lines, prefix+"field "+field.Name()+" "+formatType(field.Type()))
			}
		}
	case *types.Interface:
		lines = append(lines, prefix+"interface")
	default:
		lines = append(lines, prefix+formatType(underlying))
	}
	valueMethods := types.NewMethodSet(declared)
	methods := valueMethods
	if !types.IsInterface(declared) {
		methods = types.NewMethodSet(types.NewPointer(declared))
	}
	for selection := range methods.Methods() {
		method, kind := selection.Obj().(*types.Func), "method "
		if valueMethods.Lookup(method.Pkg(), method.Name()) == nil {
			kind = "pointer method "
		}
		if method.Exported() {
			lines = append(lines, prefix+kind+method.Name()+formatSignature(method.Signature()))
		}
	}
	return lines
}

func formatType(goType types.Type) string {
	switch goType := goType.(type) {
	case *types.Signature:
		return "func" + formatSignature(goType)
	case *types.Pointer:
		return "*" + formatType(goType.Elem())
	case *types.Named:
		if object := goType.Obj(); object.Pkg() != nil && !object.Exported() {
			return "<unexported>"
		}
	}
	return types.TypeString(goType, (*types.Package).Name)
}

func formatSignature(signature *types.Signature) string {
	parameters, results := formatTuple(signature.Params()), formatTuple(signature.Results())
	if last := len(parameters) - 1; signature.Variadic() {
		parameters[last] = "..." + strings.TrimPrefix(parameters[last], "[]")
	}
	resultList := strings.Join(results, ", ")
	if len(results) > 1 {
		resultList = "(" + resultList + ")"
	}
	return strings.TrimSpace("(" + strings.Join(parameters, ", ") + ") " + resultList)
}

func formatTuple(tuple *types.Tuple) (typeNames []string) {
	for variable := range tuple.Variables() {
		typeNames = append(typeNames, formatType(variable.Type()))
	}
	return typeNames
}
