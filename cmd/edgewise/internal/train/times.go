package train

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/dataset"
	"github.com/edgewise/edgewise/internal/core/dtype"
)

// noTime is later than any edge.
const noTime = math.MaxInt64

// readTimes returns each column of times by its place in the request, as integers that compare as the times do.
func (p *Problem) readTimes(r *linkRequest) (map[int][]int64, error) {
	places := slices.Clone(r.times)
	for _, s := range r.sources {
		places = append(places, s.times)
	}
	places = slices.DeleteFunc(places, func(place int) bool { return p.column(place) == nil })
	if len(places) == 0 && p.TimeColumn != "" && p.TimeColumn != "none" {
		return nil, fmt.Errorf("--time-col is %s, and no list of edges has such a column", p.TimeColumn)
	}

	var unit time.Duration
	hasFractions := false
	for _, place := range places {
		c := p.column(place)
		if err := checkTimes(c, p.column(places[0])); err != nil {
			return nil, fmt.Errorf("%w; --time-col names another column, or none", err)
		}
		if unit == 0 || c.Unit < unit {
			unit = c.Unit
		}
		hasFractions = hasFractions || dtype.Type(c.Values.DType()).IsFloat()
	}

	times := map[int][]int64{}
	for _, place := range places {
		values, err := comparableTimes(p.column(place), unit, hasFractions)
		if err != nil {
			return nil, err
		}
		times[place] = values
	}
	return times, nil
}

func checkTimes(c, first *dataset.Column) error {
	switch {
	case c.Words != nil:
		return fmt.Errorf("%s has times such as %.40q, want numbers, or dates like 2024-01-31T12:00:00",
			c.Source, c.Words[0])
	case len(c.Blank) > 0:
		return fmt.Errorf("%s has no time in row %d", c.Source, c.Blank[0]+1)
	case c.Width() != 1:
		return fmt.Errorf("%s has %d numbers for each edge, want one time", c.Source, c.Width())
	case (c.Unit == 0) != (first.Unit == 0):
		return fmt.Errorf("one of %s and %s has dates and the other numbers, which cannot be compared",
			first.Source, c.Source)
	}
	return nil
}

func comparableTimes(c *dataset.Column, unit time.Duration, hasFractions bool) ([]int64, error) {
	if hasFractions {
		values, err := dataset.Floats(c.Values)
		times := make([]int64, len(values))
		for i, x := range values {
			// The bits of floats from 0 up are in the order of their values.
			times[i] = int64(math.Float64bits(math.Abs(x)))
			if x < 0 {
				times[i] = -times[i]
			}
		}
		return times, err
	}

	times, err := dataset.Integers(c.Values)
	if err != nil || c.Unit == unit {
		return times, err
	}
	factor := int64(c.Unit / unit)
	for i, t := range times {
		if t > math.MaxInt64/factor || t < math.MinInt64/factor {
			return nil, fmt.Errorf("%s has a date in row %d that is too far away for the unit of the other times",
				c.Source, i+1)
		}
		times[i] *= factor
	}
	return times, nil
}
