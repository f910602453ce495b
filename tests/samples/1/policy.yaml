version: 1
never: [src/payments/**, POST /refunds]
floor: component
external: [api.example.com]
min_grade: strong
forbid: [debt, unchecked, changed-expectations, uncovered-differences, reduced-isolation]
