<mediawiki xml:lang="fr">
<siteinfo><dbname>frwiki</dbname></siteinfo>
<page><title>Essai un</title><ns>0</ns><id>9001</id>
<revision><id>1</id><text>On observe l'''orbite'' d'une étoile. {{plain list|
* farine
* beurre
}} La pla&lt;wbr&gt;nète, le téle{{shy}}scope et le gaz H&lt;sub&gt;2&lt;/sub&gt;. Lumière, masse, soleil.</text></revision></page>
<page><title>Essai deux</title><ns>0</ns><id>9002</id>
<revision><id>1</id><text>[[Fichier:Gare.jpg|thumb|2 locomotives]] Le {{Lien|langue=en|trad=Night train|fr=train de nuit}} quitte la gare. {{multiple image|image1=a.jpg|caption1=Une voie}} Voyageurs, wagons, ligne.</text></revision></page>
</mediawiki>
