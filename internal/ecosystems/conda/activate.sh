# Makes ~/.conda the base environment, which a step may install into as on a CI runner.
mkdir -p .conda/{bin,conda-meta,envs,etc/profile.d}
touch .conda/conda-meta/history
[ ! -e "$conda/bin/conda" ] || for name in bin/{conda,mamba,activate} etc/profile.d/conda.sh; do
	[ -e ".conda/$name" ] || ln -sfn "$conda/$name" ".conda/$name"
done

# The channel "defaults" is licensed apart, so conda-forge stands in. The user's mirror of that is named only to micromamba.
mirror=${MAMBA_MIRRORED_CHANNELS-}
mirror=${mirror#*\"} mirror=${mirror%\"*}
settings=$'channels: [conda-forge]\ndefault_channels: ['${mirror:-conda-forge}$']\n'
[ -z "$mirror" ] || settings+="custom_multichannels: {conda-forge: [$mirror]}"$'\n'
[ -e .conda/.condarc ] || put .conda/.condarc "$settings"
if [ -n "$mirror" ] && [ ! -e .pixi/config.toml ]; then
	# Pixi knows a channel by its address, which micromamba has.
	origin=$("$micromamba" config list --no-rc --no-env --all channel_alias | grep -o 'https://[^ ]*')
	put .pixi/config.toml "[mirrors]"$'\n'"\"${origin%/}/conda-forge\" = [\"$mirror\"]"$'\n'
fi
