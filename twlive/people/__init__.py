"""Who is there: a learned detector, one tracker, and breathing (docs/method.md)."""
