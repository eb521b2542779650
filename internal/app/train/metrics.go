package train

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
)

// A Metric is a measure of a model. Its value is NaN if the examples leave it open, as one class alone does an AUC.
type Metric struct {
	Name  string
	Value float64
}

const accuracy, areaUnderCurve = "accuracy", "AUC"

func (m Metric) String() string {
	switch {
	case math.IsNaN(m.Value):
		return m.Name + ": none, since all labels are the same"
	case m.Name == accuracy:
		return fmt.Sprintf("%s: %.1f%%", m.Name, 100*m.Value)
	case m.Name == areaUnderCurve:
		return fmt.Sprintf("%s: %.4f", m.Name, m.Value)
	}
	return fmt.Sprintf("%s: %.5g", m.Name, m.Value)
}

func (m Metric) beats(other Metric) bool {
	if m.Name == accuracy || m.Name == areaUnderCurve {
		return m.Value > other.Value
	}
	return m.Value < other.Value
}

// results holds a matrix of scores, with a label for each row or a target for each element.
type results struct {
	scores, targets []float64
	width           int
}

func (r *results) add(scores, targets *ndarray.Array) error {
	if rowsOf(scores) != rowsOf(targets) {
		return fmt.Errorf("the model gives %d rows for %d examples", rowsOf(scores), rowsOf(targets))
	}
	x, scoresErr := floats(scores)
	y, targetsErr := floats(targets)
	r.scores, r.targets, r.width = append(r.scores, x...), append(r.targets, y...), scores.Shape()[1]
	return cmp.Or(scoresErr, targetsErr)
}

// mean is that of a function over the elements with a target.
func (r *results) mean(f func(x, y float64) float64) float64 {
	var sum, count float64
	for i, y := range r.targets {
		if !math.IsNaN(y) {
			sum, count = sum+f(r.scores[i], y), count+1
		}
	}
	return sum / count
}

// meanByRow is that of a function of each row and its label.
func (r *results) meanByRow(f func(row []float64, label int) float64) (mean float64) {
	for i, label := range r.targets {
		mean += f(r.scores[i*r.width:][:r.width], int(label))
	}
	return mean / float64(len(r.targets))
}

func squared(x, y float64) float64  { return (x - y) * (x - y) }
func absolute(x, y float64) float64 { return math.Abs(x - y) }

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// roughLoss is within the logarithm of the classes of the true one, and NaN if a score is not finite.
func (r *results) roughLoss(loss model.Loss) float64 {
	if slices.ContainsFunc(r.scores, func(x float64) bool { return math.IsNaN(x) || math.IsInf(x, 0) }) {
		return math.NaN()
	}
	switch loss {
	case model.CrossEntropy:
		return r.meanByRow(func(row []float64, label int) float64 { return slices.Max(row) - row[label] })
	case model.BCEWithLogits:
		return r.mean(func(x, y float64) float64 { return max(x, 0) - x*y })
	case model.MSE:
		return r.mean(squared)
	default:
		return r.mean(absolute)
	}
}

// scale is the squared error of scoring 0, so that an outlier among the targets is not taken for divergence.
func (r *results) scale() float64 {
	if len(r.targets) != len(r.scores) {
		return 0
	}
	return r.mean(func(_, y float64) float64 { return y * y })
}

func (r *results) metrics(loss model.Loss) []Metric {
	switch loss {
	case model.CrossEntropy:
		return r.classMetrics()
	case model.BCEWithLogits:
		isRight := func(x, y float64) float64 { return oneIf(x > 0 == (y > 0.5)) }
		return []Metric{{accuracy, r.mean(isRight)}, {areaUnderCurve, r.meanArea()}}
	}
	errors := []Metric{{"mean absolute error", r.mean(absolute)}, {"mean squared error", r.mean(squared)}}
	if loss == model.L1 {
		slices.Reverse(errors)
	}
	return errors
}

func (r *results) classMetrics() (all []Metric) {
	if r.width == 2 {
		margins := results{targets: r.targets, width: 1}
		for row := range slices.Chunk(r.scores, 2) {
			margins.scores = append(margins.scores, row[1]-row[0])
		}
		all = append(all, Metric{areaUnderCurve, margins.meanArea()})
	}
	isRight := func(row []float64, label int) float64 { return oneIf(slices.Index(row, slices.Max(row)) == label) }
	return append(all, Metric{accuracy, r.meanByRow(isRight)})
}

// meanArea is the mean AUC of the columns that have both classes.
func (r *results) meanArea() float64 {
	var sum, count float64
	for column := range r.width {
		var negatives, positives []float64
		for i := column; i < len(r.scores); i += r.width {
			if y := r.targets[i]; y > 0.5 {
				positives = append(positives, r.scores[i])
			} else if y <= 0.5 {
				negatives = append(negatives, r.scores[i])
			}
		}
		if len(negatives) > 0 && len(positives) > 0 {
			sum, count = sum+area(negatives, positives), count+1
		}
	}
	return sum / count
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
