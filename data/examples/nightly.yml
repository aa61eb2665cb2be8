# A GitHub Actions workflow for a self-hosted runner beside the rig. Save it in .github/workflows/.
# It expects stage.toml and the frozen feedforward.h5 in the repository, servobench on the runner's path,
# and a permit from `servobench permit --rig stage.toml`.
name: nightly

on:
  schedule:
    - cron: "0 2 * * *"
  workflow_dispatch:

# Never cancel a run that is moving the rig.
concurrency:
  group: stage
  cancel-in-progress: false

jobs:
  verify:
    runs-on: [self-hosted, stage]
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - name: Verify the frozen model
        run: |
          status=0
          servobench verify --rig stage.toml --model feedforward.h5 --wait 1800 --timeout 600 || status=$?
          case $status in
            0) ;;
            1) echo "::error title=Missed bound::The machine has changed. See report.html." ;;
            6) echo "::error title=Rig unavailable::Run servobench doctor beside the rig." ;;
            7) echo "::error title=Safety stop::Inspect the rig, then run servobench clear." ;;
            *) echo "::error title=The run broke::Exit code $status." ;;
          esac
          exit $status
      - name: Keep the records
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: records
          path: records
