package wire

import (
	"fmt"
	"math"
	"reflect"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/rondo/rondo/internal/protocol/recovery"
)

// A fieldSet records the schema's fields that have been compared with a Go value. They are paired by name,
// not by number, which detects swapped fields of the same type.
type fieldSet map[protoreflect.FullName]bool

var separatorRemover = strings.NewReplacer("_", "", ".", "")

// normalizeName makes a snake_case name equal to its MixedCaps form.
func normalizeName[T ~string](name T) string {
	return strings.ToLower(separatorRemover.Replace(string(name)))
}

func (s fieldSet) compareMessage(message protoreflect.Message, goValue reflect.Value) error {
	descriptor := message.Descriptor()
	if len(message.GetUnknown()) > 0 {
		return fmt.Errorf("%s has unknown fields %x", descriptor.FullName(), message.GetUnknown())
	}
	for goValue.Kind() == reflect.Pointer || goValue.Kind() == reflect.Interface {
		goValue = goValue.Elem()
	}
	for i := range descriptor.Fields().Len() {
		field := descriptor.Fields().Get(i)
		if !message.Has(field) {
			continue
		}
		s[field.FullName()] = true
		goField := findGoValue(field, goValue)
		if !goField.IsValid() {
			return fmt.Errorf("%s has no counterpart in %v", field.FullName(), goValue.Type())
		}
		if err := s.compareField(field, message.Get(field), goField); err != nil {
			return err
		}
	}
	return nil
}

// findGoValue returns the part of parent that field encodes, or the zero Value.
func findGoValue(field protoreflect.FieldDescriptor, parent reflect.Value) reflect.Value {
	name := normalizeName(field.Name())
	switch {
	case field.ContainingOneof() != nil:
		if name != normalizeName(parent.Type().Name()) && name != normalizeName(parent.Type().String()) {
			return reflect.Value{}
		}
		return parent
	case parent.Type() == reflect.TypeFor[recovery.Ranks]():
		var arcs []rankedArc
		for arc, rank := range parent.Addr().Interface().(*recovery.Ranks).All() {
			if rank != (recovery.Rank{}) {
				arcs = append(arcs, rankedArc{arc, rank})
			}
		}
		return reflect.ValueOf(arcs)
	case strings.HasSuffix(string(field.Parent().Name()), "Value"):
		return parent
	default:
		return findStructField(parent, name)
	}
}

// findStructField also resolves flattened names, such as version_epoch for Version.Epoch.
func findStructField(parent reflect.Value, name string) reflect.Value {
	if parent.Kind() != reflect.Struct {
		return reflect.Value{}
	}
	if found := parent.FieldByNameFunc(func(goName string) bool { return normalizeName(goName) == name }); found.IsValid() {
		return found
	}
	for _, field := range reflect.VisibleFields(parent.Type()) {
		if suffix, ok := strings.CutPrefix(name, normalizeName(field.Name)); ok {
			return findStructField(parent.FieldByIndex(field.Index), suffix)
		}
	}
	return reflect.Value{}
}

func (s fieldSet) compareField(field protoreflect.FieldDescriptor, value protoreflect.Value, goValue reflect.Value) error {
	if !field.IsList() {
		return s.compareElement(field, value, goValue)
	}
	list := value.List()
	if goValue.Kind() != reflect.Slice || list.Len() != goValue.Len() {
		return fmt.Errorf("%s has %d elements, expected %v", field.FullName(), list.Len(), goValue)
	}
	for i := range list.Len() {
		if err := s.compareElement(field, list.Get(i), goValue.Index(i)); err != nil {
			return err
		}
	}
	return nil
}

func (s fieldSet) compareElement(field protoreflect.FieldDescriptor, value protoreflect.Value, goValue reflect.Value) error {
	if field.Kind() == protoreflect.MessageKind {
		return s.compareMessage(value.Message(), goValue)
	}
	kind, expected := convertScalar(goValue)
	if field.Kind() != kind || kind == protoreflect.EnumKind && string(field.Enum().Name()) != goValue.Type().Name() {
		return fmt.Errorf("%s has type %v, which does not match %v", field.FullName(), field.Kind(), goValue.Type())
	}
	if !reflect.DeepEqual(value.Interface(), expected) {
		return fmt.Errorf("%s is %v, expected %v", field.FullName(), value, expected)
	}
	return nil
}

// convertScalar returns the protocol buffer type and value of v. The type is zero if v is not a scalar.
func convertScalar(v reflect.Value) (protoreflect.Kind, any) {
	switch kind := v.Kind(); {
	case kind == reflect.Bool:
		return protoreflect.BoolKind, v.Bool()
	case kind == reflect.Uint8:
		return protoreflect.EnumKind, protoreflect.EnumNumber(v.Uint())
	case v.CanUint():
		return protoreflect.Uint64Kind, v.Uint()
	case v.CanInt():
		return protoreflect.Int64Kind, v.Int()
	case v.CanFloat():
		return protoreflect.Uint64Kind, math.Float64bits(v.Float())
	case kind == reflect.String:
		return protoreflect.BytesKind, []byte(v.String())
	case (kind == reflect.Slice || kind == reflect.Array) && v.Type().Elem().Kind() == reflect.Uint8:
		return protoreflect.BytesKind, v.Bytes()
	default:
		return 0, nil
	}
}
