package intern

import (
	"fmt"
	"testing"
)

func TestAListFindsNamesAndNumbers(t *testing.T) {
	const count = 1000
	var l List
	for number := range 2 * count {
		if err := l.Append(fmt.Sprint("ü", number%count)); err != nil {
			t.Fatal(err)
		}
	}
	for number := range count {
		name := fmt.Sprint("ü", number)
		if got, isFound := l.Find(name); !isFound || got != number || l.Name(number) != name || l.Len() != count {
			t.Fatalf("%s has the number %d, and %d of %d the name %s", name, got, number, l.Len(), l.Name(number))
		}
	}
}
