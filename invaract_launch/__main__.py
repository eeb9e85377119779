from invaract_launch.cli import main

main()
