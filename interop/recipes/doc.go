// Package recipes holds the code that docs/frameworks.md quotes, so that it is
// compiled and tested against each framework. Copy it rather than import it.
package recipes
