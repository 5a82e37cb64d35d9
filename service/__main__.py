from service.cli.main import main

main(prog_name="pickup")
