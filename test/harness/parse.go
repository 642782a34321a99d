package harness

import (
	"fmt"
	"testing"

	"sigs.k8s.io/yaml"
)

// Parse makes an object of YAML, which must have no field that the type lacks.
func Parse[T any](t testing.TB, manifest string) (object T) {
	t.Helper()
	Check(t, yaml.UnmarshalStrict([]byte(manifest), &object))
	return object
}

// Parsef is Parse of a format.
func Parsef[T any](t testing.TB, format string, args ...any) T {
	t.Helper()
	return Parse[T](t, fmt.Sprintf(format, args...))
}
