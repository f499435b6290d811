# conda env create --file envs/conda.yaml, and then pip install . in that environment
name: regraft
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - -r requirements.txt
