package train

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/dataset"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
)

// A Metric is a measure of a model.
type Metric struct {
	Name  string
	Value float64
	// IsOpen says that the examples have only one class, on which the value would say nothing.
	IsOpen bool
	// Remark follows the value.
	Remark string
}

const accuracy, areaUnderCurve = "accuracy", "AUC"

func (m Metric) String() string {
	switch {
	case m.IsOpen:
		return m.Name + ": none, since all its labels are of one class"
	case m.Name == accuracy:
		return fmt.Sprintf("%s: %.1f%%", m.Name, 100*m.Value)
	case m.isError():
		return fmt.Sprintf("%s: %.5g", m.Name, m.Value)
	}
	return fmt.Sprintf("%s: %.4f%s", m.Name, m.Value, m.Remark)
}

func (m Metric) isError() bool { return strings.HasSuffix(m.Name, "error") }

func (m Metric) beats(other Metric) bool {
	if m.isError() {
		return m.Value < other.Value
	}
	return m.Value > other.Value
}

// results holds a matrix of scores, with a label for each row or a target for each element.
type results struct {
	scores, targets []float64
	width           int
}

func (r *results) add(scores, targets *ndarray.Array) error {
	if rows, examples := scores.Shape()[0], targets.Shape()[0]; rows != examples {
		return fmt.Errorf("the model gives %d rows for %d examples", rows, examples)
	}
	x, scoresErr := dataset.Floats(scores)
	y, targetsErr := dataset.Floats(targets)
	r.scores = append(r.scores, x...)
	r.targets = append(r.targets, y...)
	r.width = scores.Shape()[1]
	return cmp.Or(scoresErr, targetsErr)
}

// byElement applies a function to each score that has a target.
func (r *results) byElement(f func(x, y float64) float64) (values []float64) {
	for i, y := range r.targets {
		if !math.IsNaN(y) {
			values = append(values, f(r.scores[i], y))
		}
	}
	return values
}

// byRow applies a function to each row and its label.
func (r *results) byRow(f func(row []float64, label int) float64) (values []float64) {
	for i, label := range r.targets {
		values = append(values, f(r.scores[i*r.width:][:r.width], int(label)))
	}
	return values
}

func mean(values []float64) float64 { return stat.Mean(values, nil) }

// median takes NaN for larger than any number.
func median(values []float64) float64 {
	slices.SortFunc(values, func(x, y float64) int { return cmp.Compare(-y, -x) })
	return values[(len(values)-1)/2]
}

func squared(x, y float64) float64  { return (x - y) * (x - y) }
func absolute(x, y float64) float64 { return math.Abs(x - y) }

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// typicalLoss is the median of the examples', within the logarithm of the classes. An outlier does not move it.
func (r *results) typicalLoss(loss model.Loss) float64 {
	switch loss {
	case model.CrossEntropy:
		return median(r.byRow(func(row []float64, label int) float64 { return slices.Max(row) - row[label] }))
	case model.MSE:
		return median(r.byElement(squared))
	case model.L1:
		return median(r.byElement(absolute))
	default:
		return median(r.byElement(func(x, y float64) float64 { return max(x, 0) - x*y }))
	}
}

// scale is the squared error of scoring 0, so that large targets are not taken for divergence.
func (r *results) scale() float64 {
	if len(r.targets) != len(r.scores) {
		return 0
	}
	return mean(r.byElement(func(_, y float64) float64 { return y * y }))
}

func (r *results) metrics(loss model.Loss) []Metric {
	if isRegression(loss) {
		errors := []Metric{
			{Name: "mean absolute error", Value: mean(r.byElement(absolute))},
			{Name: "mean squared error", Value: mean(r.byElement(squared))},
		}
		if loss == model.L1 {
			slices.Reverse(errors)
		}
		return errors
	}
	if loss == model.CrossEntropy {
		return r.classMetrics()
	}
	isRight := func(x, y float64) float64 { return oneIf(x > 0 && y > 0.5 || x <= 0 && y <= 0.5) }
	area := r.meanArea()
	return []Metric{{Name: accuracy, Value: mean(r.byElement(isRight)), IsOpen: area.IsOpen}, area}
}

func (r *results) classMetrics() (all []Metric) {
	if r.width == 2 {
		margins := results{targets: r.targets, width: 1}
		for row := range slices.Chunk(r.scores, 2) {
			margins.scores = append(margins.scores, row[1]-row[0])
		}
		all = append(all, margins.meanArea())
	}
	isRight := func(row []float64, label int) float64 { return oneIf(slices.Index(row, slices.Max(row)) == label) }
	hasOneClass := slices.Min(r.targets) == slices.Max(r.targets)
	return append(all, Metric{Name: accuracy, Value: mean(r.byRow(isRight)), IsOpen: hasOneClass})
}

// meanArea is the mean AUC of the columns that have both classes.
func (r *results) meanArea() Metric {
	var sum, count float64
	for column := range r.width {
		var negatives, positives []float64
		for i := column; i < len(r.scores); i += r.width {
			// A score of NaN counts as the worst that it could be.
			if y := r.targets[i]; y > 0.5 {
				positives = append(positives, orInfinity(r.scores[i], -1))
			} else if y <= 0.5 {
				negatives = append(negatives, orInfinity(r.scores[i], 1))
			}
		}
		if len(negatives) > 0 && len(positives) > 0 {
			sum += area(negatives, positives)
			count++
		}
	}
	return Metric{Name: areaUnderCurve, Value: sum / count, IsOpen: count == 0}
}

func orInfinity(x float64, sign int) float64 {
	if math.IsNaN(x) {
		return math.Inf(sign)
	}
	return x
}

// area is the chance that a positive scores above a negative, with a tie counting half.
func area(negatives, positives []float64) float64 {
	slices.Sort(negatives)
	slices.Sort(positives)
	var below, upTo int
	var halves float64
	for _, x := range positives {
		for below < len(negatives) && negatives[below] < x {
			below++
		}
		for upTo < len(negatives) && negatives[upTo] <= x {
			upTo++
		}
		halves += float64(below + upTo)
	}
	return halves / 2 / float64(len(negatives)) / float64(len(positives))
}
