from regraft.workflow.script import main

if __name__ == "__main__":
    main("frames_remap")
