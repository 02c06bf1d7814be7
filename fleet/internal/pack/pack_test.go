package pack

import (
	"errors"
	"math"
	"reflect"
	"testing"
	"time"
)

type hidden struct {
	Note  string
	Until time.Time
}

type sample struct {
	hidden
	Name           string
	Yes            bool
	Signed         int64
	Unsigned       uint64
	Price          float64
	Free, Unknown  *float64
	Empty, Missing []string
	Raw            []byte
	Parts          map[string]*hidden
	At             time.Time
}

var whole = sample{
	hidden: hidden{"embedded", time.Date(1931, 2, 3, 4, 5, 6, 7, time.FixedZone("", -5*3600))},
	Name:   "né\x00", Yes: true, Signed: math.MinInt64, Unsigned: math.MaxUint64, Price: -0.1,
	Free: new(0.0), Empty: []string{}, Raw: []byte{0, 255},
	Parts: map[string]*hidden{"": nil, "a": {}},
	At:    time.Date(2026, 12, 31, 0, 0, 0, 1e6, time.UTC),
}

func TestAValueComesBackAsItWas(t *testing.T) {
	codec := For[sample]()
	for _, want := range []sample{{}, whole} {
		if got, err := codec.Unpack(string(codec.Append(nil, &want))); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v (%v), want %+v", got, err, want)
		}
	}
}

func TestAValueThatIsCutShortIsDamaged(t *testing.T) {
	codec := For[sample]()
	packed := string(codec.Append(nil, &whole))
	for n := range len(packed) {
		if _, err := codec.Unpack(packed[:n]); !errors.Is(err, ErrDamaged) {
			t.Errorf("the first %d of %d bytes gave %v", n, len(packed), err)
		}
	}
}

func TestTheLayoutChangesWithAnyField(t *testing.T) {
	layouts := map[string]bool{}
	{
		type inner struct{ A, B int }
		layouts[For[[]*inner]().Layout] = true
	}
	{
		type inner struct{ B, A int }
		layouts[For[[]*inner]().Layout] = true
	}
	{
		type inner struct{ A, B uint }
		layouts[For[[]*inner]().Layout] = true
	}
	{
		type inner struct {
			A int `json:"other"`
			B int
		}
		layouts[For[[]*inner]().Layout] = true
	}
	if len(layouts) != 4 {
		t.Errorf("four types have only the layouts %v", layouts)
	}
}

func FuzzUnpack(f *testing.F) {
	codec := For[sample]()
	f.Add(string(codec.Append(nil, &whole)))
	f.Fuzz(func(t *testing.T, packed string) {
		if value, err := codec.Unpack(packed); err == nil {
			if _, err := codec.Unpack(string(codec.Append(nil, &value))); err != nil {
				t.Errorf("%+v does not come back: %v", value, err)
			}
		}
	})
}
