jobs:
  cleaner: {command: [python, jobs.py, cleaner], contract: cleaner.yaml}
  mailer: {command: [python, jobs.py, mailer], contract: mailer.yaml}
  counter: {command: [python, jobs.py, counter], contract: counter.yaml}
