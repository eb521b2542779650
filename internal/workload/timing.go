package workload

import (
	"slices"
	"time"
)

// Repeat calls f until the time is up and it has run at least the given number of times.
func Repeat(atLeast int, limit time.Duration, f func() error) ([]time.Duration, error) {
	var times []time.Duration
	for begun := time.Now(); len(times) < atLeast || time.Since(begun) < limit; {
		start := time.Now()
		if err := f(); err != nil {
			return nil, err
		}
		times = append(times, time.Since(start))
	}
	return times, nil
}

// Settle calls f for as long as its autotuners may be timing their strategies, but stops after a few seconds.
func Settle(f func() error) error {
	const calls, limit = 24, 4 * time.Second
	for i, begun := 0, time.Now(); i < calls && time.Since(begun) < limit; i++ {
		if err := f(); err != nil {
			return err
		}
	}
	return nil
}

// Median returns the median of some times.
func Median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}
