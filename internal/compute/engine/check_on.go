//go:build edgewise_check

package engine

// checksPrograms makes every plan check each program that it compiles. The project's tests are built with this tag.
const checksPrograms = true
