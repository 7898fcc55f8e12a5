package request_test

import (
	"maps"
	"math"
	"slices"
	"testing"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/sluice-limiter/sluice/internal/request"
)

func encode(t testing.TB, namespaces string) request.Metadata {
	t.Helper()
	var m corev3.Metadata
	if err := protojson.Unmarshal([]byte(`{"filterMetadata":`+namespaces+`}`), &m); err != nil {
		t.Fatal(err)
	}
	wire, err := proto.Marshal(&m)
	if err != nil {
		t.Fatal(err)
	}
	return wire
}

const sample = `{"a":{"s":"text","n":1.5,"b":true,"z":null,"l":["x",2,[]],"o":{"p":{"q":"deep"}},"":""},"b":{}}`

func field(number protowire.Number, content ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), slices.Concat(content...))
}

func entry(key string, value []byte) []byte { return field(1, field(1, []byte(key)), field(2, value)) }

func TestStringsNeedNotBeUTF8(t *testing.T) {
	m := request.Metadata(entry("ns", slices.Concat(entry("\xff", field(3, []byte("\xfe"))), entry("struct", field(5)))))
	if got := maps.Collect(m.Strings("ns")); !maps.Equal(got, map[string]string{"\xff": "\xfe"}) {
		t.Errorf("the strings are %q", got)
	}
}

func TestAnythingInsideTheWrongKindIsAbsent(t *testing.T) {
	m := encode(t, sample)
	for _, v := range []request.Value{m.Namespace("c"), m.Namespace("c").At("s"), m.Namespace("a").At("s", "x"), m.Namespace("a").At("l", "")} {
		if v.Kind != request.Absent || v.Text() != "" || v.Number() != 0 || v.Bool() {
			t.Errorf("found %+v", v)
		}
	}
}

func TestLookUpsAllocateNothing(t *testing.T) {
	m, found := encode(t, sample), 0
	allocations := testing.AllocsPerRun(1, func() {
		found = len(m.Namespace("a").At("o", "p", "q").Text())
		for range m.Strings("a") {
			found++
		}
		for range m.Namespace("a").At("l").Elements() {
			found++
		}
	})
	if allocations != 0 || found != 4+2+3 {
		t.Errorf("%v allocations, %d found", allocations, found)
	}
}

func FuzzMetadata(f *testing.F) {
	f.Add([]byte(encode(f, sample)))
	f.Add([]byte(slices.Concat(encode(f, sample), encode(f, `{"a":{"s":"later"}}`))))
	f.Add([]byte(encode(f, sample)[:30]))
	f.Add(slices.Repeat([]byte{0x0b}, 1000))
	f.Fuzz(func(t *testing.T, wire []byte) {
		visit(request.Metadata(wire).Namespace("a"))
		var want corev3.Metadata
		if (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(wire, &want) != nil {
			return
		}
		// Written again, as Envoy writes: no groups, and no message in two parts.
		wire, err := proto.Marshal(&want)
		if err != nil {
			t.Fatal(err)
		}
		for name, fields := range want.GetFilterMetadata() {
			if !equal(request.Metadata(wire).Namespace(name), structpb.NewStructValue(fields)) {
				t.Errorf("namespace %q differs from %v", name, fields)
			}
		}
	})
}

func visit(v request.Value) {
	for key, value := range v.Fields() {
		v.At(key)
		visit(value)
	}
	for element := range v.Elements() {
		visit(element)
	}
}

func equal(got request.Value, want *structpb.Value) bool {
	switch want := want.GetKind().(type) {
	case *structpb.Value_NullValue:
		return got.Kind == request.Null
	case *structpb.Value_NumberValue:
		return got.Kind == request.Number && math.Float64bits(got.Number()) == math.Float64bits(want.NumberValue)
	case *structpb.Value_StringValue:
		return got.Kind == request.String && got.Text() == want.StringValue
	case *structpb.Value_BoolValue:
		return got.Kind == request.Bool && got.Bool() == want.BoolValue
	case *structpb.Value_ListValue:
		return got.Kind == request.List && slices.EqualFunc(slices.Collect(got.Elements()), want.ListValue.GetValues(), equal)
	case *structpb.Value_StructValue:
		found := map[string]request.Value{}
		for key := range got.Fields() {
			found[key] = got.At(key)
		}
		return got.Kind == request.Struct && maps.EqualFunc(found, want.StructValue.GetFields(), equal)
	default:
		return got.Kind == request.Absent
	}
}
