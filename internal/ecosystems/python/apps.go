package python

import "github.com/sag/sag/ledger/tooling"

// appFiles are the places where an application's object is usually made.
var appFiles = []string{"app.py", "main.py", "wsgi.py", "asgi.py", "*.py", "app/*.py", "*/main.py", "*/app.py", "*/api.py", "*/server.py", "*/__init__.py"}

// appPrograms matches, in its second group, a program of the project's own environment wherever a command may start.
const appPrograms tooling.Pattern = `(?m)(^|&& *|; *)((?:python3?|flask|fastapi|uvicorn|gunicorn|hypercorn|daphne|streamlit|alembic|celery|\./manage\.py) )`

var apps = tooling.Apps{
	Starts: []tooling.Start{
		{Files: []string{"manage.py", "*/manage.py"}, Shows: `DJANGO_SETTINGS_MODULE|execute_from_command_line`, Command: "python {file} runserver"},
		{Files: []string{".flaskenv"}, Shows: `FLASK_APP`, Command: "python -m flask run"},
		{Files: appFiles, Shows: `(?m)^(\w+)(?:: *\w+)? *= *(?:\w+\.)?(?:FastAPI|Starlette|Litestar|Quart)\(`, Command: "python -m uvicorn {module}:$1"},
		{Files: appFiles, Shows: `(?m)^(\w+)(?:: *\w+)? *= *(?:\w+\.)?Flask\(`, Command: "env FLASK_APP={module}:$1 python -m flask run"},
		{Files: appFiles, Shows: `(?ms)^def (?:create|make)_app\(.*\bFlask\(`, Command: "env FLASK_APP={module} python -m flask run"},
		{Files: []string{"streamlit_app.py", "app.py", "main.py"}, Shows: `(?m)^import streamlit\b`, Command: "python -m streamlit run --server.headless true {file}"},
		{Files: []string{"app.py", "main.py", "server.py", "run.py"}, Shows: `\b(?:serve_forever|run_app|uvicorn\.run|app\.run|app\.listen)\(`, Command: "python {file}"},
	},
	Commands: `(?:python3? |\./)?manage\.py runserver\w*|python3? (?:-m [\w.]+|[\w/]+\.py)|flask(?: --\S+(?: \S+)??)* run|fastapi (?:dev|run)|uvicorn|gunicorn|hypercorn|daphne|streamlit run`,
	Others:   `-m (?:pip|venv|virtualenv|build|pytest|unittest|tox|nox)\b|setup\.py|manage\.py (?:[^r]|r[^u]|run[^s])`,
	Wrappers: []tooling.Wrapper{
		{File: "uv.lock", Program: appPrograms, Call: "${1}uv run --no-sync $2"}, {File: "poetry.lock", Program: appPrograms, Call: "${1}poetry run $2"},
		{File: "pdm.lock", Program: appPrograms, Call: "${1}pdm run $2"}, {File: "Pipfile", Program: appPrograms, Call: "${1}pipenv run $2"},
	},
	Installs: `pip3? install(?: .*)? (?:-r|--requirement|-e|\.)|(?:uv|poetry|pdm|pipenv) (?:sync|install)`,
	Crashed:  `^Exception in thread django-main-thread|^Process SpawnProcess-\d+:$`,
	Env:      map[string]string{"PYTHONUNBUFFERED": "1"},
}
