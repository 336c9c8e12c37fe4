# millrace run examples/git-source/pipeline.yaml --once
name: history
sources:
  commits: { type: ./git.ts, repository: "${REPOSITORY:-.}" }
sql: |
  CREATE TABLE authors AS
    SELECT author, COUNT(*) AS commits, MAX(committed_at) AS latest FROM commits GROUP BY author;
sinks:
  report: { type: file, path: out/authors.csv, from: authors }
