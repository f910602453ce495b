{version: 1, test: {command: make test, junit: report.xml}}
