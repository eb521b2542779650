package exec

import (
	"testing"
	"time"
)

func TestAWinnerMustAlsoBeatTheLaterRunsOfTheBest(t *testing.T) {
	for _, c := range []struct {
		name string
		// The times of the best candidate's runs, and of the other's. All must be used.
		best, other []time.Duration
		otherWins   bool
	}{
		{"a faster candidate", []time.Duration{100, 100, 100, 100}, []time.Duration{120, 90}, true},
		{"a machine that warms up", []time.Duration{150, 100, 95, 80}, []time.Duration{90, 90}, false},
		{"a lead within the noise", []time.Duration{100, 100}, []time.Duration{98, 97}, false},
		{"a hopeless candidate", []time.Duration{100, 100}, []time.Duration{300}, false},
	} {
		times := map[bool][]time.Duration{false: c.best, true: c.other}
		tuner := autotuner{others: []candidate{{policy: memoryPolicy{prefetchesFar: true}}}}
		for len(tuner.others) > 0 {
			next := tuner.next()
			left := times[next.policy.prefetchesFar]
			if len(left) == 0 {
				t.Fatalf("with %s, a candidate runs too often", c.name)
			}
			times[next.policy.prefetchesFar] = left[1:]
			next.record(left[0])
			tuner.decide()
		}
		if won := tuner.best.policy.prefetchesFar; won != c.otherWins || len(times[false])+len(times[true]) > 0 {
			t.Errorf("with %s, the other's win is %v, and the runs %v are left", c.name, won, times)
		}
	}
}
