package exec

import (
	"testing"
	"time"
)

func TestARivalMustAlsoBeatTheLaterRunsOfTheBest(t *testing.T) {
	for _, c := range []struct {
		name string
		// The times of the best way's runs, and of the rival's. All must be used.
		best, rival []time.Duration
		rivalWins   bool
	}{
		{"a faster rival", []time.Duration{100, 100, 100, 100}, []time.Duration{120, 90}, true},
		{"a machine that warms up", []time.Duration{150, 100, 95, 80}, []time.Duration{90, 90}, false},
		{"a lead within the noise", []time.Duration{100, 100}, []time.Duration{98, 97}, false},
		{"a hopeless rival", []time.Duration{100, 100}, []time.Duration{300}, false},
	} {
		times := map[bool][]time.Duration{false: c.best, true: c.rival}
		contest := trial{rivals: []way{{manner: manner{relays: true}}}}
		for len(contest.rivals) > 0 {
			w := contest.next()
			left := times[w.manner.relays]
			if len(left) == 0 {
				t.Fatalf("with %s, a way runs too often", c.name)
			}
			times[w.manner.relays] = left[1:]
			w.record(left[0])
			contest.judge()
		}
		if won := contest.best.manner.relays; won != c.rivalWins || len(times[false])+len(times[true]) > 0 {
			t.Errorf("with %s, the rival's win is %v, and the runs %v are left", c.name, won, times)
		}
	}
}
